#!/usr/bin/env python3
from relayproject.cli import main

if __name__ == "__main__":
    main()
