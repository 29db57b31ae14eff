from freshd.cli import main

main()
