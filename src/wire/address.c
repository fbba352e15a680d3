#include "wire/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "runtime/error.h"
#include "runtime/values.h"

static bool parse_port(const char *at, const char *end, uint16_t *port)
{
	uint64_t number;
	if (!value_integer((struct word){at, (size_t)(end - at)}, &number) || number > UINT16_MAX)
		return false;
	*port = (uint16_t)number;
	return true;
}

/* The resolver reads a part of an IPv4 address as octal if the part starts with 0, so 127.0.0.010
 * would be 127.0.0.8. Up to 7, the two readings agree. */
static bool has_octal_part(const char *host)
{
	bool found = false;
	for (const char *at = host; *at; at += *at == '.') {
		struct word part = {at, strcspn(at, ".")};
		uint64_t number;
		if (value_integer(part, &number))
			found |= *at == '0' && number > 7;
		else if (strncasecmp(at, "0x", 2) != 0)
			return false; /* a name */
		at += part.len;
	}
	return found;
}

static bool is_ipv6(const char *host)
{
	char number[HOST_SIZE];
	size_t len = strcspn(host, "%");
	snprintf(number, sizeof number, "%.*s", (int)len, host);
	return inet_pton(AF_INET6, number, &(struct in6_addr){0}) == 1 &&
	       (!host[len] || host[len + 1]);
}

/* Returns a description of what is wrong with the host, or NULL. */
static const char *parse_host(const char *at, const char *end, char host[HOST_SIZE])
{
	bool bracketed = end - at >= 2 && *at == '[' && end[-1] == ']';
	size_t len = (size_t)(end - at) - (bracketed ? 2 : 0);
	if (len >= HOST_SIZE)
		return "the host is too long";
	memcpy(host, bracketed ? at + 1 : at, len);
	host[len] = '\0';
	if (!bracketed && strcmp(host, "*") == 0)
		host[0] = '\0';
	for (const char *c = host; *c; c++) {
		if (*c == ':' && !bracketed)
			return "an IPv6 address goes in brackets, as in [::1]:7000";
		if (!isalnum((unsigned char)*c) && !strchr(bracketed ? ".-_:%" : ".-_", *c))
			return "the host has an invalid character";
	}
	if (has_octal_part(host))
		return "a number with a leading zero could be octal or decimal: leave the zero out";
	return bracketed && !is_ipv6(host) ? "the brackets do not hold an IPv6 address" : NULL;
}

static const char *parse(const char *at, const char *end, struct address *address)
{
	if (strncasecmp(at, "tcp://", 6) == 0)
		at += 6;
	else if (strstr(at, "://"))
		return "the only scheme is tcp://";
	end -= at < end && end[-1] == '/';
	const char *colon = memrchr(at, ':', (size_t)(end - at));
	if (!colon || !parse_port(colon + 1, end, &address->port))
		return "it must end in a colon and a port from 0 to 65535";
	return parse_host(at, colon, address->host);
}

int address_parse(const char *text, struct address *address)
{
	struct word trimmed = word_trimmed(word_of(text));
	const char *problem = parse(trimmed.at, trimmed.at + trimmed.len, address);
	return problem ? fail(-EINVAL, "'%.100s' is not a host:port address: %s", text, problem)
		       : 0;
}

void address_format(const struct address *address, char text[ADDRESS_TEXT_SIZE])
{
	snprintf(text, ADDRESS_TEXT_SIZE, strchr(address->host, ':') ? "[%s]:%hu" : "%s:%hu",
		 address->host, address->port);
}

union ip ip_from_bytes(const void *bytes, size_t len)
{
	union ip ip = {.v6 = {0}};
	memcpy(&ip, bytes, min_u64(len, sizeof ip));
	return ip;
}

socklen_t ip_size(const union ip *ip)
{
	return ip->any.sa_family == AF_INET ? sizeof ip->v4 : sizeof ip->v6;
}

uint16_t ip_port(const union ip *ip)
{
	return ntohs(ip->any.sa_family == AF_INET ? ip->v4.sin_port : ip->v6.sin6_port);
}

void ip_set_port(union ip *ip, uint16_t port)
{
	*(ip->any.sa_family == AF_INET ? &ip->v4.sin_port : &ip->v6.sin6_port) = htons(port);
}

void ip_unmap(union ip *ip)
{
	if (ip->any.sa_family != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&ip->v6.sin6_addr))
		return;
	struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = ip->v6.sin6_port};
	memcpy(&v4.sin_addr, &ip->v6.sin6_addr.s6_addr[12], sizeof v4.sin_addr);
	ip->v4 = v4;
}

struct subnet_ip ip_alone(const union ip *ip)
{
	return (struct subnet_ip){*ip, (uint8_t)(8 * ip_host_size(ip))};
}

bool ip_same_subnet(const struct subnet_ip *a, const struct subnet_ip *b)
{
	if (a->ip.any.sa_family != b->ip.any.sa_family || ip_is_link_local(&a->ip))
		return false;
	const uint8_t *x = ip_host(&a->ip), *y = ip_host(&b->ip);
	size_t bits = min_u64(a->prefix, b->prefix), whole = bits / 8;
	return memcmp(x, y, whole) == 0 &&
	       (bits % 8 == 0 || (x[whole] ^ y[whole]) >> (8 - bits % 8) == 0);
}

bool ip_is_link_local(const union ip *ip)
{
	return ip->any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&ip->v6.sin6_addr);
}

bool ip_is_wildcard(const union ip *ip)
{
	return memcmp(ip_host(ip), &in6addr_any, ip_host_size(ip)) == 0;
}

bool ip_is_loopback(const union ip *ip)
{
	if (ip->any.sa_family == AF_INET)
		return ntohl(ip->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return IN6_IS_ADDR_LOOPBACK(&ip->v6.sin6_addr);
}

bool ip_same_host(const union ip *a, const union ip *b)
{
	if (a->any.sa_family != b->any.sa_family)
		return false;
	if (a->any.sa_family == AF_INET)
		return a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr;
	return IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr) &&
	       a->v6.sin6_scope_id == b->v6.sin6_scope_id;
}

void ip_format(const union ip *ip, char text[ADDRESS_TEXT_SIZE])
{
	struct address address = {.host = "?", .port = ip_port(ip)};
	getnameinfo(&ip->any, ip_size(ip), address.host, sizeof address.host, NULL, 0,
		    NI_NUMERICHOST);
	address_format(&address, text);
}
