EXTRA_DIST += packaging/debian packaging/spack packaging/build-deb

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = packaging/completion/mpirr
