#include "wire/datagram.h"

#include "wire/bytes.h"

size_t datagram_encode(uint8_t *to, const struct datagram *datagram)
{
	put_u64(to, (uint64_t)datagram->type | (uint64_t)datagram->name_len << 8 |
			    (uint64_t)datagram->number << 32);
	put_u64(to + 8, datagram->to);
	put_u64(to + 16, datagram->from);
	uint8_t *end = to + DATAGRAM_PREFIX_SIZE;
	if (datagram->name_len > 0)
		end = mempcpy(end, datagram->name, datagram->name_len);
	if (datagram->len > 0)
		end = mempcpy(end, datagram->data, datagram->len);
	return (size_t)(end - to);
}

bool datagram_decode(const uint8_t *bytes, size_t size, struct datagram *datagram)
{
	if (size < DATAGRAM_PREFIX_SIZE || bytes[0] < DATAGRAM_REQUEST ||
	    bytes[0] > DATAGRAM_EMPTY ||
	    bytes[1] > min_u64(MAX_RAIL_NAME_SIZE, size - DATAGRAM_PREFIX_SIZE))
		return false;
	*datagram = (struct datagram){
		.type = bytes[0],
		.number = get_u32(bytes + 4),
		.to = get_u64(bytes + 8),
		.from = get_u64(bytes + 16),
		.name = bytes + DATAGRAM_PREFIX_SIZE,
		.name_len = bytes[1],
		.data = bytes + DATAGRAM_PREFIX_SIZE + bytes[1],
		.len = size - DATAGRAM_PREFIX_SIZE - bytes[1],
	};
	return true;
}
