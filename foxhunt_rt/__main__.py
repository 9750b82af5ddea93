"""`python -m foxhunt_rt` is `foxhunt-rt`."""

from foxhunt_rt.cli.main import main

if __name__ == "__main__":
    main()
