from analogbss.cli import main

main()
