"""Why a source differs, where its rows went, and which column gives the label away."""
