"""`python -m ratiolearn` is the `ratiolearn` command."""

from ratiolearn.cli import main

if __name__ == "__main__":
    main()
