from cogmatch.cli import main

main()
