# What is made from the registry of operations.

# The assembler includes this file, so the compiler's list of dependencies lacks it.
$(OBJ)/server/api/openapi/openapi.c.o: server/api/openapi/openapi.json

.PHONY: docs
docs: $(BIN)/smaltid
	SMALTI_BIN=$(BIN) python3 -m tools.reference docs/reference.md
