from ehtnn.cli import main

main()
