import sys

if __name__ == "__main__":
    # Python puts the working folder first, where a `random.py` of the user's would be run.
    if not sys.flags.safe_path:
        del sys.path[0]
    from entleak.cli import main

    sys.exit(main())
