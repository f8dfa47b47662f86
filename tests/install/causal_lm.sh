#!/bin/bash
# causal_lm.py stores a model's logits bit for bit, unless it is asked to round them, and its
# hidden states give topk the model's perplexity.
# shellcheck source=tests/scratch.sh
. "${srcdir:?}/tests/scratch.sh"

command -v python3 >/dev/null || { echo "needs python3"; exit 77; }
python3 "$srcdir/tests/install/causal_lm_test.py" "$srcdir/jobs/sample/causal_lm.py" \
  "${builddir:?}/topk"
