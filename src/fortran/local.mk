# The C half is always built, and the sources always installed, so that a code can compile the
# modules with its own Fortran compiler.
libtopk_a_SOURCES += src/fortran/arrays.c src/fortran/arrays.h src/fortran/section.c \
  src/fortran/section.h

FORTRAN_TEMPLATES = $(srcdir)/src/fortran/arguments.f90.in $(srcdir)/src/fortran/types.f90.in \
  $(srcdir)/src/fortran/functions.f90.in $(srcdir)/src/fortran/topk.f90.in
EXPAND_FORTRAN = $(MKDIR_P) $(@D) && $(AWK) -f $(srcdir)/src/fortran/expand.awk
EXTRA_DIST += src/fortran/expand.awk $(FORTRAN_TEMPLATES)

src/fortran/topk.f90: $(srcdir)/src/fortran/expand.awk $(FORTRAN_TEMPLATES)
	$(AM_V_GEN)$(EXPAND_FORTRAN) $(FORTRAN_TEMPLATES) >$@.new && mv $@.new $@

fortrandir = $(pkgdatadir)/fortran
fortran_DATA = src/fortran/topk.f90

# Not includedir: pkg-config drops /usr/include, where Fortran compilers do not look.
fmoddir = $(pkglibdir)/fortran
fmod_DATA =
CLEANFILES += $(fortran_DATA) $(fmod_DATA)

if HAVE_FORTRAN
AM_FCFLAGS = -fPIC $(FORTRAN_CHECKS)
FORTRAN_MODULES = topk.mod topk_descriptors.mod topk_functions.mod topk_types.mod
nodist_libtopk_a_SOURCES = src/fortran/topk.f90
fmod_DATA += $(FORTRAN_MODULES)
$(FORTRAN_MODULES): src/fortran/topk.$(OBJEXT)
endif
