"""`python -m spotcast` is the `spotcast` program."""

from spotcast.app.cli.main import main

if __name__ == "__main__":
    main()
