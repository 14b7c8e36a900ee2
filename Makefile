# `make help` lists the commands. docs/setup.md and CONTRIBUTING.md explain them.

BIN := .venv/bin
# Three workers keep two cores busy, since builds spend some of their time waiting.
WORKERS := -n 3 --dist loadgroup
PYTEST := $(BIN)/pytest $(WORKERS)
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --fork-strategy fewest \
	--generate-hashes --no-header --no-annotate
IMAGE_COMMANDS := image lock build verify promote rollback run shell

MAKEFLAGS += --no-builtin-rules
.NOTPARALLEL:

quoted = '$(subst ','\'',$(1))'
# Only the command line counts: shells and pipelines set NAME, TAG and TARGET for reasons of their own.
given = $(if $(filter command line,$(origin $(1))),$($(1)))
option = $(if $(call given,$(2)),$(1) $(call quoted,$($(2))))
# For people's own words, in which make must expand nothing.
unexport REASON DESPITE_ROLLBACK
text = $(if $(filter command line,$(origin $(2))),$(1)=$(call quoted,$(value $(2))))
target_option := $(call option,--target,TARGET)

command := $(filter $(IMAGE_COMMANDS),$(firstword $(MAKECMDGOALS)))

ifneq ($(command),)

# The other goals are the images. No other rule is defined here, so that an image may be called `test`.
names := $(strip $(wordlist 2,$(words $(MAKECMDGOALS)),$(MAKECMDGOALS)) $(call given,NAME))
ifneq ($(words $(names)),1)
# Among several, a command's name is taken for a mistake.
ifneq ($(if $(names),$(filter run shell,$(command))$(filter $(IMAGE_COMMANDS),$(names)),none),)
$(error name one image, as in: make $(command) linux-cpu)
endif
endif
refs = $(foreach name,$(names),$(call quoted,$(name)$(1)))

# A pipeline's unset variable must not turn into the newest build, or one release back.
$(foreach variable,TAG CHANNEL,\
	$(if $(filter command line,$(origin $(variable))),$(if $($(variable)),,$(error $(variable) is empty))))
tag := $(addprefix :,$(call given,TAG))
channel := $(addprefix @,$(call given,CHANNEL))
takes_verify := TAG CHANNEL
takes_promote := TAG CHANNEL
takes_rollback := TAG CHANNEL
takes_run := TAG CHANNEL
takes_shell := TAG CHANNEL
$(foreach variable,$(filter-out $(takes_$(command)),TAG CHANNEL),\
	$(if $(call given,$(variable)),$(error make $(command) takes no $(variable))))

arguments_lock := $(call refs,) $(if $(call given,UPGRADE),--upgrade)
arguments_verify := $(call refs,$(tag)$(channel))
arguments_promote := $(call refs,$(tag)) $(call option,--channel,CHANNEL) $(call text,--despite-rollback,DESPITE_ROLLBACK)
arguments_rollback := $(call refs,) $(call option,--to,TAG) $(call option,--channel,CHANNEL) $(call text,--reason,REASON)
arguments_shell := $(arguments_verify) $(call option,--as,AS) $(call option,--workspace,WORKSPACE)
# The line is for the image's shell, so neither make nor this machine's shell may expand it.
unexport CMD
export CIBAKE_LINE := $(value CMD)
arguments_run := $(arguments_shell) -c "$$CIBAKE_LINE"
ifeq ($(command)$(and $(filter command line,$(origin CMD)),$(CIBAKE_LINE)),run)
$(error give a command, as in: make run $(names) CMD='cmake --version')
endif

.PHONY: $(command)
$(command):
	@scripts/setup --image $(call refs,) $(target_option) $(if $(filter lock,$@),--lock) >&2
	@$(BIN)/cibake $(@:run=shell) $(or $(arguments_$@),$(call refs,)) $(target_option)

Makefile: ;
%:: always
	@:
.PHONY: always
always: ;

else

.PHONY: help setup lint test test-full test-long test-quick test-cloud test-gpu coverage golden docs requirements
.PHONY: $(IMAGE_COMMANDS)

help:
	@echo 'make setup [TARGET=]                          install all that is missing, or what one target needs'
	@echo 'make image NAME [TARGET=]                     build an image, then verify it'
	@echo 'make lock|build NAME [TARGET=]                one stage alone'
	@echo 'make verify|promote NAME [TAG=] [CHANNEL=]    the newest build, unless a tag is given'
	@echo 'make rollback NAME [TAG=] [CHANNEL=]          move a channel back; REASON= says why'
	@echo 'make run NAME CMD= [AS=] [WORKSPACE=]         run a line in a fresh copy, as a job would'
	@echo 'make shell NAME [AS=] [WORKSPACE=]            open a shell there'
	@echo 'make test                                     lint, the quick tests, and a few real builds'
	@echo 'make test-full | test-long                    the other tests; those too long for CI'
	@echo 'make lint | test-quick | test-cloud           one part alone'
	@echo 'make test-gpu                                 the CUDA and driver checks, on a machine with a GPU'
	@echo 'make coverage [TESTS=]                        the lines that the tests of CI run, or those of TESTS'
	@echo 'make docs                                     write docs/reference again'
	@echo 'make golden                                   record the golden files again'
	@echo 'make requirements [UPGRADE=1]                 pin the dependencies of pyproject.toml again'

setup:
	@scripts/setup $(or $(target_option),--dev --all)

lint:
	@scripts/setup --dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	PATH="$$PWD/$(BIN):$$PATH" ansible-lint --offline playbooks/

# Each test is in exactly one of test, test-full, test-long and test-gpu.
test: lint
	@scripts/setup --dev --needs lock-linux container wine tests
	$(PYTEST) -m "(smoke or not slow) and not long"

test-full:
	@scripts/setup --dev --all --needs vm
	$(PYTEST) -m "slow and not smoke and not long"

# pytest exits with 5 when it selects nothing.
test-long:
	@scripts/setup --dev
	@$(BIN)/pytest -m long --collect-only -qq; case $$? in \
		0) scripts/setup --dev --all --needs vm && $(PYTEST) -m long ;; \
		5) echo 'No test is marked long.' ;; \
		*) exit 1 ;; \
	esac

test-quick:
	@scripts/setup --dev --needs lock-linux container wine tests
	$(PYTEST) -m "not slow and not long"

test-cloud:
	@scripts/setup --dev --needs lock-linux container wine ami tests test-cloud
	$(PYTEST) -m "not long" tests/cloud

test-gpu:
	@scripts/setup --dev
	$(PYTEST) --gpu tests/gpu

coverage:
	@scripts/setup --dev --all --needs vm
	rm -rf .coverage-data
	$(BIN)/coverage run -m pytest $(WORKERS) $(or $(call given,TESTS),-m "not long"); status=$$?; \
		$(BIN)/coverage combine --quiet && $(BIN)/coverage report && exit $$status

docs:
	@scripts/setup
	$(BIN)/python scripts/reference.py docs/reference

golden:
	@scripts/setup --dev --needs ami tests test-cloud
	PYTHONPATH=tests $(BIN)/python tests/golden/record.py

# hatchling and editables are pinned too, so that installing cibake itself fetches nothing unhashed.
requirements:
	@scripts/setup
	printf 'hatchling\neditables\n' | $(COMPILE) $(if $(call given,UPGRADE),--upgrade) pyproject.toml - -o requirements.txt
	$(COMPILE) $(if $(call given,UPGRADE),--upgrade) --extra dev -c requirements.txt pyproject.toml -o requirements-dev.txt

$(IMAGE_COMMANDS):
	$(error put $@ first, as in: make $@ linux-cpu)

endif
