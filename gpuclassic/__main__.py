"""``python -m gpuclassic``"""

from gpuclassic.cli import main

if __name__ == "__main__":
    main()
