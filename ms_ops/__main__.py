import sys

from ms_ops.cli import main

sys.exit(main())
