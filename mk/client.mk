# The C library and the command.

LIB := $(BUILD)/lib
SONAME := libsmalti.so.1
CLIENT_OBJECTS := $(patsubst %,$(OBJ)/%.o,$(wildcard client/lib/*.c))
COMMAND_OBJECTS := $(patsubst %,$(OBJ)/%.o,$(wildcard client/cli/*.c))
CLIENT_OUTPUTS := $(BIN)/smalti $(LIB)/libsmalti.a $(LIB)/$(SONAME) $(LIB)/libsmalti.so
LINK_CLIENT = $(CC) $(INSTRUMENT) $(LDFLAGS) -Wl,--as-needed -o $@

.PHONY: client
all client: $(CLIENT_OUTPUTS)
test-programs: $(CLIENT_OUTPUTS) $(BIN)/check_libsmalti

$(CLIENT_OBJECTS): INCLUDES += -fPIC -fvisibility=hidden
lint: INCLUDES += -Iclient/include

$(LIB)/libsmalti.a: $(CLIENT_OBJECTS)
	@mkdir -p $(@D) && echo 'AR $@'
	@rm -f $@ && $(AR) rcs $@ $^

$(LIB)/$(SONAME): $(CLIENT_OBJECTS) client/lib/exports.map
	@mkdir -p $(@D) && echo 'LD $@'
	@$(LINK_CLIENT) -shared -Wl,-soname,$(SONAME),--version-script=client/lib/exports.map \
	    $(CLIENT_OBJECTS) -lcurl

$(LIB)/libsmalti.so: $(LIB)/$(SONAME)
	@ln -sf $(SONAME) $@

# With the static library, so that it runs from wherever it is copied.
$(BIN)/smalti: $(COMMAND_OBJECTS) $(LIB)/libsmalti.a
	@echo 'LD $@'
	@$(LINK_CLIENT) $^ -lcurl -ljansson

$(BIN)/check_libsmalti: $(OBJ)/tests/client/check_libsmalti.c.o $(LIB)/$(SONAME)
	@echo 'LD $@'
	@$(LINK_CLIENT) $^ -Wl,-rpath,'$$ORIGIN/../lib' -lcmocka
