import sys
from pathlib import Path

if __name__ == "__main__":
    # `python -m` puts the working folder first, where a user's stats.py would hide our package of that name.
    if Path(sys.path[0]).resolve() == Path.cwd() != Path(__file__).resolve().parents[1]:
        sys.path.append(sys.path.pop(0))
    from engine.cli import main

    sys.exit(main())
