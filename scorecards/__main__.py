from scorecards.cli import main

main()
