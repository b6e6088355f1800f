"""A job of known load: load.py MEGABYTES SHARE-OF-A-CORE. It ends when there is a file `stop`.

Other tests take the processor too, so each process reports the time that it really got.
"""

import os
import sys
import time
from pathlib import Path

held, share = b"x" * (int(sys.argv[1]) * 2**20), float(sys.argv[2])
report, began = Path(f"cpu-{os.getpid()}"), time.monotonic()
while not Path("stop").exists():
    turn = time.monotonic()
    while time.monotonic() - turn < 0.2 and time.process_time() < share * (turn + 0.2 - began):
        pass
    time.sleep(max(0, 0.2 - (time.monotonic() - turn)))
    Path(f"next-{report}").write_text(str(time.process_time()))
    Path(f"next-{report}").replace(report)
