#include "plugin/ops/lattice.h"

#include <strings.h>

/* Moves past the word if the text starts with it. */
static bool take_word(const char **text, const char *word) {
    size_t length = strlen(word);
    bool found = strncasecmp(*text, word, length) == 0;
    *text += found ? length : 0;
    return found;
}

/* 0 if there is no number; one that is too large stays so. */
static int take_size(const char **text) {
    int size = 0;
    for (; **text >= '0' && **text <= '9'; ++*text) {
        size = (int)axf_min(size * 10 + (**text - '0'), AXF_MAX_SITES + 1);
    }
    return size;
}

static void add_bond(axf_lattice *lattice, int from, int to) {
    lattice->bonds[lattice->bond_count][0] = from;
    lattice->bonds[lattice->bond_count++][1] = to;
}

axfold_status axf_parse_lattice(const char *text, axf_lattice *lattice, axfold_error *error) {
    const char *rest = text;
    bool open = take_word(&rest, "chain:");
    bool square = !open && take_word(&rest, "square:");
    bool known = open || square || take_word(&rest, "ring:");
    int width = take_size(&rest);
    int height = !square ? 1 : take_word(&rest, "x") ? take_size(&rest) : 0;
    if (!known || *rest || width == 0 || height == 0) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, "lattice",
                           "lattice is '%s'; write it as ring:16, chain:9 or square:4x4", text);
    }
    *lattice = (axf_lattice){.sites = (int64_t)width * height};
    if (lattice->sites > AXF_MAX_SITES || (!open && width < 2) || (square && height < 2)) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, "lattice",
                           "lattice is '%s'; it may have up to %d sites, and needs 2 or more along "
                           "a side that closes on itself",
                           text, AXF_MAX_SITES);
    }
    for (int site = 0; site < width * height - open; site++) {
        add_bond(lattice, site, site - site % width + (site + 1) % width);
        if (square) {
            add_bond(lattice, site, (site + width) % (width * height));
        }
    }
    return AXFOLD_OK;
}
