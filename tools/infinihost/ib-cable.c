/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An InfiniBand cable: link training, flow control and packet loss */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qapi/visitor.h"
#include "qemu/module.h"
#include "qom/object_interfaces.h"
#include "ib-cable.h"
#include "ib-packet.h"
#include "ib-socket.h"

#define MILLION 1000000

struct IbCable {
    Object parent_obj;

    char *path;
    bool listen;
    bool up;
    uint32_t drop_ppm;
    uint32_t seed;
    uint64_t dropped;

    bool complete;
    GRand *losses;
    /* A socket, if there is one, has the first plug. */
    IbSocket *socket;
    IbPlug *plugs[2];
};

static unsigned socket_cables;

bool ib_fabric_is_distributed(void)
{
    return socket_cables;
}

static IbPlug *other_end(const IbPlug *plug)
{
    return plug->cable ? plug->cable->plugs[plug->cable->plugs[0] == plug]
                       : NULL;
}

static bool end_ready(IbCable *cable, int end)
{
    return cable->up && cable->plugs[end] && cable->plugs[end]->enabled;
}

static void train(IbCable *cable)
{
    bool linked = end_ready(cable, 0) && end_ready(cable, 1);

    if (cable->socket) {
        ib_socket_announce(cable->socket, end_ready(cable, 1));
    }
    for (int end = 0; end < 2; end++) {
        IbPlug *plug = cable->plugs[end];

        if (plug && plug->linked != linked) {
            plug->linked = linked;
            plug->ops->link_changed(plug);
        }
    }
}

bool ib_plug_insert(IbPlug *plug, IbCable *cable, Error **errp)
{
    int end = cable->plugs[0] != NULL;

    if (cable->plugs[end]) {
        error_setg(errp, "both ends of cable '%s' are in use",
                   object_get_canonical_path_component(OBJECT(cable)));
        return false;
    }
    cable->plugs[end] = plug;
    plug->cable = cable;
    train(cable);
    return true;
}

void ib_plug_remove(IbPlug *plug)
{
    IbCable *cable = plug->cable;

    if (cable) {
        ib_plug_enable(plug, false);
        cable->plugs[cable->plugs[1] == plug] = NULL;
        plug->cable = NULL;
    }
}

void ib_plug_enable(IbPlug *plug, bool enabled)
{
    plug->enabled = enabled;
    if (plug->cable) {
        train(plug->cable);
    }
}

void ib_plug_throttle(IbPlug *plug, bool throttled)
{
    IbPlug *sender = other_end(plug);
    bool released = plug->throttled && !throttled;

    plug->throttled = throttled;
    if (released && sender) {
        sender->ops->resume(sender);
    }
}

bool ib_plug_congested(const IbPlug *plug)
{
    return plug->linked && other_end(plug)->throttled;
}

void ib_plug_send(IbPlug *plug, const uint8_t *wire, size_t size)
{
    IbCable *cable = plug->cable;
    IbPlug *receiver = other_end(plug);
    bool from_afar;

    if (!plug->linked || size < IB_LRH_BYTES) {
        return;
    }
    from_afar = cable->socket && plug == cable->plugs[0];
    if (cable->drop_ppm && !from_afar && wire[0] >> 4 != IB_VL_MANAGEMENT &&
        g_rand_int_range(cable->losses, 0, MILLION) < cable->drop_ppm) {
        cable->dropped++;
        return;
    }
    receiver->ops->receive(receiver, wire, size);
}

static bool still_unplugged(IbCable *cable, const char *name, Error **errp)
{
    if (cable->complete) {
        error_setg(errp, "'%s' is fixed when the cable is created", name);
    }
    return !cable->complete;
}

static char *get_path(Object *obj, Error **errp)
{
    return g_strdup(IB_CABLE(obj)->path ?: "");
}

static void set_path(Object *obj, const char *value, Error **errp)
{
    IbCable *cable = IB_CABLE(obj);

    if (still_unplugged(cable, "path", errp)) {
        g_free(cable->path);
        cable->path = g_strdup(value);
    }
}

static bool get_listen(Object *obj, Error **errp)
{
    return IB_CABLE(obj)->listen;
}

static void set_listen(Object *obj, bool value, Error **errp)
{
    if (still_unplugged(IB_CABLE(obj), "listen", errp)) {
        IB_CABLE(obj)->listen = value;
    }
}

static bool get_up(Object *obj, Error **errp)
{
    return IB_CABLE(obj)->up;
}

static void set_up(Object *obj, bool value, Error **errp)
{
    IB_CABLE(obj)->up = value;
    train(IB_CABLE(obj));
}

static void get_number(Object *obj, Visitor *v, const char *name, void *field,
                       Error **errp)
{
    visit_type_uint32(v, name, field, errp);
}

static void set_drop_ppm(Object *obj, Visitor *v, const char *name,
                         void *field, Error **errp)
{
    uint32_t value;

    if (!visit_type_uint32(v, name, &value, errp)) {
        return;
    }
    if (value > MILLION) {
        error_setg(errp, "drop-ppm is at most %d", MILLION);
        return;
    }
    IB_CABLE(obj)->drop_ppm = value;
}

static void set_seed(Object *obj, Visitor *v, const char *name, void *field,
                     Error **errp)
{
    IbCable *cable = IB_CABLE(obj);

    if (visit_type_uint32(v, name, &cable->seed, errp)) {
        g_rand_set_seed(cable->losses, cable->seed);
    }
}

static void cable_complete(UserCreatable *uc, Error **errp)
{
    IbCable *cable = IB_CABLE(uc);

    cable->complete = true;
    if (cable->path) {
        cable->socket = ib_socket_new(cable, cable->path, cable->listen, errp);
        socket_cables += cable->socket != NULL;
    } else if (cable->listen) {
        error_setg(errp, "'listen' needs a 'path'");
    }
}

static bool cable_can_be_deleted(UserCreatable *uc)
{
    IbCable *cable = IB_CABLE(uc);

    return !cable->plugs[1] && (cable->socket || !cable->plugs[0]);
}

static void cable_init(Object *obj)
{
    IbCable *cable = IB_CABLE(obj);

    cable->up = true;
    cable->losses = g_rand_new_with_seed(0);
    object_property_add(obj, "drop-ppm", "uint32", get_number, set_drop_ppm,
                        NULL, &cable->drop_ppm);
    object_property_add(obj, "seed", "uint32", get_number, set_seed, NULL,
                        &cable->seed);
    object_property_add_uint64_ptr(obj, "dropped", &cable->dropped,
                                   OBJ_PROP_FLAG_READ);
}

static void cable_finalize(Object *obj)
{
    IbCable *cable = IB_CABLE(obj);

    if (cable->socket) {
        ib_socket_free(cable->socket);
        socket_cables--;
    }
    g_rand_free(cable->losses);
    g_free(cable->path);
}

static void cable_class_init(ObjectClass *oc, void *data)
{
    UserCreatableClass *ucc = USER_CREATABLE_CLASS(oc);

    ucc->complete = cable_complete;
    ucc->can_be_deleted = cable_can_be_deleted;
    object_class_property_add_str(oc, "path", get_path, set_path);
    object_class_property_add_bool(oc, "listen", get_listen, set_listen);
    object_class_property_add_bool(oc, "up", get_up, set_up);
}

static const TypeInfo cable_types[] = {
    {
        .name = TYPE_IB_CABLE,
        .parent = TYPE_OBJECT,
        .instance_size = sizeof(IbCable),
        .instance_init = cable_init,
        .instance_finalize = cable_finalize,
        .class_init = cable_class_init,
        .interfaces = (InterfaceInfo[]) { { TYPE_USER_CREATABLE }, { } },
    },
};

DEFINE_TYPES(cable_types)
