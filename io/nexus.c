/* What the groups of a NeXus file say of a field. */
#include "io/attributes.h"
#include "io/boxes.h"
#include "io/coding.h"

#include <math.h>

/* A group that has the field under some name. */
typedef struct holder {
    hid_t group; /* negative for none */
    char path[IO_PATH_SIZE];
    char name[IO_NAME_SIZE];
    char class_name[32];
} holder;

/* Fields are mostly linked into their NXdata, so the group that the user named counts as well as
 * the one that has the dataset. The caller releases the group. */
static void open_holder(const io_site *site, bool as_named, holder *h) {
    *h = (holder){.group = H5I_INVALID_HID};
    if (io_clean_path(as_named ? site->path : site->place->path, h->path, NULL) == AXFOLD_OK) {
        io_format(h->name, sizeof h->name, "%s", io_last_name(h->path));
        bool has_parent = io_to_parent(h->path);
        if (has_parent && (!as_named || io_is_direct(site->place, site->path))) {
            h->group = H5Iinc_ref(site->place->parent) < 0 ? H5I_INVALID_HID : site->place->parent;
        } else if (has_parent) {
            h->group = H5Oopen(site->file, h->path, H5P_DEFAULT);
        }
    }
    io_attribute_word(h->group, "NX_class", h->class_name, sizeof h->class_name);
}

static bool is_data(const holder *h) {
    return strcmp(h->class_name, "NXdata") == 0;
}

static bool is_signal(const holder *h, hid_t dataset) {
    char signal[IO_NAME_SIZE];
    return io_attribute_word(h->group, "signal", signal, sizeof signal)
               ? strcmp(signal, h->name) == 0
               : io_has_attribute(dataset, "signal");
}

/* ---- Scaling --------------------------------------------------------------------------------- */

typedef struct scaling {
    bool found[2];
    double factor[2];
} scaling;

static const char *const kinds[] = {"scaling_factor", "offset"};

static axfold_status take_factor(scaling *s, int kind, const char *name, bool is_number, double x,
                                 axfold_error *error) {
    if (!is_number || !isfinite(x)) {
        return io_refuse_coding("scaling that is not one finite number", name, error);
    }
    if (s->found[kind] && s->factor[kind] != x) {
        return io_refuse_coding("its scaling twice, with different numbers", name, error);
    }
    s->found[kind] = true;
    s->factor[kind] = x;
    return AXFOLD_OK;
}

static axfold_status read_siblings(const holder *h, hid_t dataset, scaling *s,
                                   axfold_error *error) {
    axfold_status status = AXFOLD_OK;
    for (int kind = 0; kind < 2 && status == AXFOLD_OK; kind++) {
        char sibling[2 * IO_NAME_SIZE];
        io_format(sibling, sizeof sibling, "%s_%s", h->name, kinds[kind]);
        if (io_link_type(h->group, sibling) == H5L_TYPE_ERROR && is_signal(h, dataset)) {
            io_format(sibling, sizeof sibling, "%s", kinds[kind]);
        }
        if (io_link_type(h->group, sibling) != H5L_TYPE_ERROR) {
            double x = 0;
            bool is_number = io_member_number(h->group, sibling, &x);
            status = take_factor(s, kind, sibling, is_number, x, error);
        }
    }
    return status;
}

static bool has_foreign_strides(hid_t dataset, const io_stored *stored) {
    int64_t declared[AXFOLD_MAX_RANK];
    int64_t dense[AXFOLD_MAX_RANK];
    io_dense_strides(stored->rank, stored->dims, dense);
    return io_attribute_integers(dataset, "stride", declared) == stored->rank &&
           !io_same_shape(stored->rank, declared, stored->rank, dense);
}

/* Outside NeXus, a lone number called stride or offset can mean anything. Inside, an offset of
 * several numbers is a translation, and one beside a stride says where the elements start. */
static axfold_status read_attributes(hid_t dataset, const io_stored *stored, bool is_nexus,
                                     scaling *s, axfold_error *error) {
    double x = 0;
    bool shifted = is_nexus && io_attribute_number(dataset, kinds[1], &x) && x != 0;
    if (((is_nexus || stored->rank >= 2) && has_foreign_strides(dataset, stored)) ||
        (shifted && io_has_attribute(dataset, "stride"))) {
        return io_refuse_coding("a NeXus storage order other than C's", "stride", error);
    }
    axfold_status status = shifted ? take_factor(s, 1, kinds[1], true, x, error) : AXFOLD_OK;
    if (status == AXFOLD_OK && io_has_attribute(dataset, kinds[0])) {
        bool is_number = io_attribute_number(dataset, kinds[0], &x);
        status = take_factor(s, 0, kinds[0], is_number, x, error);
    }
    return status;
}

/* ---- Detectors ------------------------------------------------------------------------------- */

/* DECTRIS's detectors give gaps and bad pixels the largest count of the image's depth. Only a
 * master file tells that frames are theirs. */
static void read_dectris(const holder *h, hid_t file, const io_stored *stored, io_coding *coding) {
    axfold_dtype dtype = coding->stored;
    if (stored->rank < 3 || io_is_inexact(dtype) || stored->type.dtype.code == AXFOLD_TYPE_BOOL) {
        return;
    }
    char path[IO_PATH_SIZE];
    io_format(path, sizeof path, "%s", h->path);
    io_to_parent(path);
    io_append(path, sizeof path, "/instrument/detector");
    hid_t detector = H5Oopen(file, path, H5P_DEFAULT);
    if (detector >= 0 && io_link_type(detector, "detectorSpecific") != H5L_TYPE_ERROR) {
        double depth = dtype.bits;
        io_member_number(detector, "bit_depth_image", &depth);
        if (depth >= 8 && depth <= dtype.bits - (dtype.code == AXFOLD_TYPE_INT)) {
            io_add_missing(coding, "DECTRIS", UINT64_MAX >> (64 - (int)depth));
        }
    }
    io_release(detector);
}

axfold_status io_read_nexus(const io_site *site, const io_stored *stored, io_coding *coding,
                            axfold_error *error) {
    hid_t dataset = site->place->object;
    scaling s = {{false, false}, {coding->scale, coding->shift}};
    bool is_nexus = false;
    axfold_status status = AXFOLD_OK;
    for (int i = 0; i < 2 - io_is_direct(site->place, site->path) && status == AXFOLD_OK; i++) {
        holder h;
        open_holder(site, i == 0, &h);
        is_nexus = is_nexus || h.class_name[0];
        if (is_data(&h)) {
            status = read_siblings(&h, dataset, &s, error);
        }
        if (is_data(&h) && i == 0) {
            read_dectris(&h, site->file, stored, coding);
        }
        io_release(h.group);
    }
    if (status == AXFOLD_OK) {
        status = read_attributes(dataset, stored, is_nexus, &s, error);
    }
    coding->packed = s.found[0] || s.found[1];
    coding->scale = s.factor[0];
    coding->shift = s.factor[1];
    return status;
}

/* ---- Axes ------------------------------------------------------------------------------------ */

/* The older form is one text, with colons or commas between the names. */
static int read_axes(hid_t object, char (*names)[IO_NAME_SIZE]) {
    int count = io_attribute_names(object, "axes", names);
    if (count != 1) {
        return count;
    }
    char all[IO_NAME_SIZE];
    char *rest = NULL;
    memcpy(all, names[0], sizeof all);
    count = 0;
    for (char *name = strtok_r(all, ":,[] ", &rest); name && count < AXFOLD_MAX_RANK;
         name = strtok_r(NULL, ":,[] ", &rest)) {
        io_format(names[count++], IO_NAME_SIZE, "%s", name);
    }
    return count;
}

void io_read_nexus_axes(const io_site *site, int rank, char (*names)[IO_NAME_SIZE]) {
    holder h;
    char axes[AXFOLD_MAX_RANK][IO_NAME_SIZE];
    hid_t dataset = site->place->object;
    open_holder(site, true, &h);
    if (is_data(&h) && is_signal(&h, dataset) &&
        (read_axes(h.group, axes) == rank || read_axes(dataset, axes) == rank)) {
        for (int axis = 0; axis < rank; axis++) {
            if (!names[axis][0] && strcmp(axes[axis], ".") != 0) {
                memcpy(names[axis], axes[axis], IO_NAME_SIZE);
            }
        }
    }
    io_release(h.group);
}
