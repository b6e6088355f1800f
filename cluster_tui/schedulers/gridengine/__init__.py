"""Grid Engine, through the XML of qhost, qstat and qrstat."""
