from regid.cli.main import main

raise SystemExit(main())
