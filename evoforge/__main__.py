"""`python -m evoforge`."""

from evoforge.cli.main import main

raise SystemExit(main())
