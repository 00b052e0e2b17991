from dmabench.cli import main

main()
