from nbpress._cli import main

raise SystemExit(main())
