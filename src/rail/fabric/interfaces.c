#include "rail/fabric/interfaces.h"

#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <string.h>
#include <unistd.h>

/* The interface's entry says which family its address and its mask have. */
static union ip ip_of(const struct sockaddr *address, sa_family_t family)
{
	return ip_from_bytes(address, family == AF_INET ? sizeof(struct sockaddr_in)
							: sizeof(struct sockaddr_in6));
}

static uint8_t prefix_of(const union ip *mask)
{
	int bits = 0;
	for (size_t i = 0; i < ip_host_size(mask); i++)
		bits += __builtin_popcount(ip_host(mask)[i]);
	return (uint8_t)bits;
}

void interfaces_read_prefixes(struct rail_addresses *addresses)
{
	struct ifaddrs *all;
	if (getifaddrs(&all) < 0)
		return;
	for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
		sa_family_t family = each->ifa_addr ? each->ifa_addr->sa_family : AF_UNSPEC;
		if ((family != AF_INET && family != AF_INET6) || !each->ifa_netmask)
			continue;
		union ip ip = ip_of(each->ifa_addr, family),
			 mask = ip_of(each->ifa_netmask, family);
		for (unsigned i = 0; i < addresses->count; i++)
			if (ip_same_host(&addresses->at[i].at.ip, &ip))
				addresses->at[i].at.prefix = prefix_of(&mask);
	}
	freeifaddrs(all);
}

/* ---- Routes ---- */

struct route_message {
	struct nlmsghdr header;
	struct rtmsg route;
	uint8_t attributes[512];
};

/* Returns the end of the attribute's value. */
static uint8_t *add_attribute(struct route_message *message, uint16_t type, const union ip *ip)
{
	struct rtattr head = {(uint16_t)RTA_LENGTH(ip_host_size(ip)), type};
	uint8_t *at = (uint8_t *)message + message->header.nlmsg_len;
	message->header.nlmsg_len += head.rta_len;
	return mempcpy(mempcpy(at, &head, sizeof head), ip_host(ip), ip_host_size(ip));
}

static unsigned find_interface(const uint8_t *at, size_t len)
{
	struct rtattr head;
	uint32_t index;
	for (size_t used = 0; used + sizeof head + sizeof index <= len;
	     used += max_u64(RTA_ALIGN(head.rta_len), sizeof head)) {
		memcpy(&head, at + used, sizeof head);
		memcpy(&index, at + used + sizeof head, sizeof index);
		if (head.rta_type == RTA_OIF)
			return index;
	}
	return 0;
}

/* Looks up the route to the address that differs from @source in the low bits @flipped. */
static unsigned look_up(int fd, const union ip *source, uint8_t flipped)
{
	const size_t head = offsetof(struct route_message, attributes);
	uint8_t bits = (uint8_t)(8 * ip_host_size(source));
	struct route_message message = {
		.header = {.nlmsg_len = head,
			   .nlmsg_type = RTM_GETROUTE,
			   .nlmsg_flags = NLM_F_REQUEST},
		.route = {.rtm_family = (uint8_t)source->any.sa_family,
			  .rtm_dst_len = bits,
			  .rtm_src_len = bits},
	};
	add_attribute(&message, RTA_SRC, source);
	add_attribute(&message, RTA_DST, source)[-1] ^= flipped;
	if (send(fd, &message, message.header.nlmsg_len, 0) < 0)
		return 0;
	ssize_t len = recv(fd, &message, sizeof message, MSG_DONTWAIT);
	if (len < (ssize_t)head || message.header.nlmsg_type != RTM_NEWROUTE ||
	    message.route.rtm_type != RTN_UNICAST)
		return 0;
	return find_interface(message.attributes, (size_t)len - head);
}

/* Tries the nearest addresses in turn, since some belong to this host or are for broadcasts. The
 * kernel only consults its tables, and sends no packet. */
unsigned interfaces_route_from(const struct subnet_ip *source)
{
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	if (fd < 0)
		return 0;
	unsigned index = 0, end = BIT(min_u64(8 * ip_host_size(&source->ip) - source->prefix, 8));
	for (unsigned flipped = 1; flipped < end && index == 0; flipped++)
		index = look_up(fd, &source->ip, (uint8_t)flipped);
	close(fd);
	return index;
}

bool interfaces_ipv6_accepts_ipv4(void)
{
	int only_ipv6 = 0, fd = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd >= 0) {
		getsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &only_ipv6,
			   &(socklen_t){sizeof only_ipv6});
		close(fd);
	}
	return !only_ipv6;
}
