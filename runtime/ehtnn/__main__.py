from ehtnn.cli.main import main

main()
