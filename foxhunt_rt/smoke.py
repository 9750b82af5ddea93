"""`python -m foxhunt_rt.smoke` is `foxhunt-rt smoke`."""

import sys

from foxhunt_rt.cli.main import main

if __name__ == "__main__":
    main(["smoke", *sys.argv[1:]])
