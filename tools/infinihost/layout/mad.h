/* SPDX-License-Identifier: GPL-2.0-or-later */
/* InfiniBand management datagrams: the header and the attributes */

#ifndef HW_INFINIHOST_LAYOUT_MAD_H
#define HW_INFINIHOST_LAYOUT_MAD_H

#include "field.h"

#define MAD_BASE_VERSION        IH_BYTE(0)
#define MAD_CLASS               IH_BYTE(1)
#define MAD_CLASS_VERSION       IH_BYTE(2)
#define MAD_METHOD              IH_BYTE(3)
#define MAD_STATUS              IH_WORD(4)
#define MAD_TID                 IH_QWORD(8)
#define MAD_TID_LOW             IH_DWORD(12)
#define MAD_ATTRIBUTE           IH_WORD(16)
#define MAD_MODIFIER            IH_DWORD(20)
#define MAD_MKEY                IH_QWORD(24)
#define MAD_DATA                IH_BYTES(64, 192)

/* A directed-route SMP */
#define DR_RETURNING            IH_BYTE_BITS(4, 7, 7)
#define DR_POINTER              IH_BYTE(6)
#define DR_COUNT                IH_BYTE(7)
#define DR_SLID                 IH_WORD(32)
#define DR_DLID                 IH_WORD(34)
#define DR_PATH_OUT(hop)        IH_BYTE(128 + (hop))
#define DR_PATH_BACK(hop)       IH_BYTE(192 + (hop))

/* MAD_MODIFIER.  PortInfo's top bit only offers extended speeds. */
#define MODIFIER_PORT           IH_VALUE_BITS(30, 0)
#define MODIFIER_ARBITRATION    IH_VALUE_BITS(31, 16)
#define MODIFIER_MCAST_PORTS    IH_VALUE_BITS(31, 28)
#define MODIFIER_MCAST_BLOCK    IH_VALUE_BITS(8, 0)

/* NodeInfo */
#define NI_BASE_VERSION         IH_BYTE(0)
#define NI_CLASS_VERSION        IH_BYTE(1)
#define NI_NODE_TYPE            IH_BYTE(2)
#define NI_PORTS                IH_BYTE(3)
#define NI_SYSTEM_GUID          IH_QWORD(4)
#define NI_NODE_GUID            IH_QWORD(12)
#define NI_PORT_GUID            IH_QWORD(20)
#define NI_PKEYS                IH_WORD(28)
#define NI_DEVICE               IH_WORD(30)
#define NI_REVISION             IH_DWORD(32)
#define NI_LOCAL_PORT           IH_BYTE(36)
#define NI_VENDOR               IH_BITS(36, 23, 0)

/* SwitchInfo */
#define SI_LINEAR_CAP           IH_WORD(0)
#define SI_MULTICAST_CAP        IH_WORD(4)
#define SI_LINEAR_TOP           IH_WORD(6)
#define SI_DEFAULT_PORTS        IH_BYTES(8, 3)
#define SI_LIFE_TIME            IH_BYTE_BITS(11, 7, 3)
#define SI_PORT_STATE_CHANGED   IH_BYTE_BITS(11, 2, 2)

/* PortInfo */
#define PI_MKEY                 IH_QWORD(0)
#define PI_PREFIX               IH_QWORD(8)
#define PI_LID                  IH_WORD(16)
#define PI_SM_LID               IH_WORD(18)
#define PI_CAPABILITIES         IH_DWORD(20)
#define PI_MKEY_LEASE           IH_WORD(26)
#define PI_LOCAL_PORT           IH_BYTE(28)
#define PI_WIDTH_ENABLED        IH_BYTE(29)
#define PI_WIDTH_SUPPORTED      IH_BYTE(30)
#define PI_WIDTH_ACTIVE         IH_BYTE(31)
#define PI_SPEED_SUPPORTED      IH_BYTE_BITS(32, 7, 4)
#define PI_STATE                IH_BYTE_BITS(32, 3, 0)
#define PI_PHYSICAL             IH_BYTE_BITS(33, 7, 4)
#define PI_LINK_DOWN_DEFAULT    IH_BYTE_BITS(33, 3, 0)
#define PI_MKEY_PROTECTION      IH_BYTE_BITS(34, 7, 6)
#define PI_LMC                  IH_BYTE_BITS(34, 2, 0)
#define PI_SPEED_ACTIVE         IH_BYTE_BITS(35, 7, 4)
#define PI_SPEED_ENABLED        IH_BYTE_BITS(35, 3, 0)
#define PI_NEIGHBOUR_MTU        IH_BYTE_BITS(36, 7, 4)
#define PI_SM_SL                IH_BYTE_BITS(36, 3, 0)
#define PI_VL_CAP               IH_BYTE_BITS(37, 7, 4)
#define PI_VL_HIGH_LIMIT        IH_BYTE(38)
#define PI_ARBITRATION_HIGH     IH_BYTE(39)
#define PI_ARBITRATION_LOW      IH_BYTE(40)
#define PI_INIT_TYPE_REPLY      IH_BYTE_BITS(41, 7, 4)
#define PI_MTU_CAP              IH_BYTE_BITS(41, 3, 0)
#define PI_SWITCH_TIMERS        IH_BYTE(42)
#define PI_OPERATIONAL_VLS      IH_BYTE_BITS(43, 7, 4)
#define PI_MKEY_VIOLATIONS      IH_WORD(44)
#define PI_PKEY_VIOLATIONS      IH_WORD(46)
#define PI_QKEY_VIOLATIONS      IH_WORD(48)
#define PI_GUID_CAP             IH_BYTE(50)
#define PI_REREGISTER           IH_BYTE_BITS(51, 7, 7)
#define PI_SUBNET_TIMEOUT       IH_BYTE_BITS(51, 4, 0)
#define PI_RESPONSE_TIME        IH_BYTE_BITS(52, 4, 0)
#define PI_THRESHOLDS           IH_BYTE(53)

/* An entry in a block of GUIDInfo, of P_Keys or of multicast ports */
#define BLOCK_GUID(i)           IH_QWORD(8 * (i))
#define BLOCK_PKEY(i)           IH_WORD(2 * (i))
#define BLOCK_MCAST_PORTS(i)    IH_WORD(2 * (i))

/* Notice */
#define NOTICE_IS_GENERIC       IH_BIT(0, 31)
#define NOTICE_TYPE             IH_BITS(0, 30, 24)
#define NOTICE_PRODUCER         IH_BITS(0, 23, 0)
#define NOTICE_TRAP             IH_WORD(4)
#define NOTICE_ISSUER_LID       IH_WORD(6)

/* The details of a switch's notice that a link has changed */
#define NOTICE_SWITCH_LID       IH_WORD(10)

/* Those of a port's: its own LID, or that of a bad key's sender */
#define NOTICE_LID              IH_WORD(12)
#define NOTICE_CAPABILITIES     IH_DWORD(16)
#define NOTICE_SYSTEM_GUID      IH_QWORD(16)

/* Those of a bad M_Key */
#define NOTICE_METHOD           IH_BYTE(16)
#define NOTICE_ATTRIBUTE        IH_WORD(18)
#define NOTICE_MODIFIER         IH_DWORD(20)
#define NOTICE_MKEY             IH_QWORD(24)

/* Those of a bad P_Key or Q_Key */
#define NOTICE_DLID             IH_WORD(14)
#define NOTICE_KEY              IH_DWORD(16)
#define NOTICE_SL               IH_BITS(20, 31, 28)
#define NOTICE_SOURCE_QPN       IH_BITS(20, 23, 0)
#define NOTICE_DEST_QPN         IH_DWORD(24)
#define NOTICE_GIDS             IH_BYTES(28, 32)

/* ClassPortInfo */
#define CPI_BASE_VERSION        IH_BYTE(0)
#define CPI_CLASS_VERSION       IH_BYTE(1)
#define CPI_CAPABILITIES        IH_WORD(2)
#define CPI_RESPONSE_TIME       IH_BYTE(7)

/* PortCounters */
#define PC_SELECTORS            IH_BYTES(0, 4)
#define PC_PORT                 IH_BYTE(1)
#define PC_COUNTER_SELECT       IH_WORD(2)
#define PC_LINK_DOWNS           IH_BYTE(7)
#define PC_RECEIVE_ERRORS       IH_WORD(8)
#define PC_RELAY_ERRORS         IH_WORD(12)
#define PC_SEND_DISCARDS        IH_WORD(14)
#define PC_VL15_DROPS           IH_WORD(22)
#define PC_DWORDS_OUT           IH_DWORD(24)
#define PC_DWORDS_IN            IH_DWORD(28)
#define PC_PACKETS_OUT          IH_DWORD(32)
#define PC_PACKETS_IN           IH_DWORD(36)

#endif
