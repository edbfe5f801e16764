import sys

from optsplit.cli.main import main

sys.exit(main())
