from aiscast.cli.main import main

main()
