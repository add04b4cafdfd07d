/* A matrix of which one triangle is stored. */
#ifndef AXF_COMMON_MIRROR_H
#define AXF_COMMON_MIRROR_H

/* What an entry (r, c, v) off the diagonal also stands for: nothing, (c, r, v) or (c, r, conj v).
 */
typedef enum axf_mirror { AXF_NO_MIRROR, AXF_SYMMETRIC, AXF_HERMITIAN } axf_mirror;

typedef enum axf_triangle { AXF_UPPER, AXF_LOWER } axf_triangle;

#endif
