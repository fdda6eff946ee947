# The web page, which server/api/page.c takes in as it is.

# The compiler's dependency files leave out what the assembler includes.
$(OBJ)/server/api/page.c.o: $(wildcard server/web/* samples/* samples/recipes/*)
$(OBJ)/server/api/v1/bundle.c.o: server/web/zoom/index.html server/web/zoom/zoom.js

.PHONY: lint-web
lint: lint-web
lint-web: | packages
	tsc --project server/web
