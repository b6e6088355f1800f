"""OAR 2.5 and 3, through their REST interfaces."""
