from relayproject.cli import main

main()
