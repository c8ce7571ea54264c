"""Writes a model with real dimensions and random weights.

The text it generates is noise; the bytes moved and the arithmetic done per token are the real
model's, so it is what speed is measured on. A path ending in .gguf gets the same shape for
llama.cpp (not K3), any other path a container. A space followed by three lowercase letters is
exactly one token, which fixes a prompt's length.
"""

import argparse
from pathlib import Path

from .container import write_container
from .gguf_file import write_gguf
from .shapes import SHAPES, configure


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("out", type=Path)
    parser.add_argument("--layers", type=int, help="keep this many layers")
    parser.add_argument("--experts", type=int, help="experts per layer")
    parser.add_argument("--trellis", action="store_true", help="TCQ3 experts rather than VQ3R")
    args = parser.parse_args()
    config = configure(args.shape, args.layers, args.experts)
    if args.out.suffix == ".gguf":
        write_gguf(config, args.out)
    else:
        write_container(config, args.out, args.trellis)


if __name__ == "__main__":
    main()
