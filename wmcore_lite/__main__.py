from wmcore_lite.cli import main

main()
