#include "rail/fabric/gaps.h"

enum {
	MAX_LOOKS = 3
};

bool gaps_count(struct gaps *gaps, uint32_t number, uint64_t now, uint64_t period)
{
	gaps->arrived++;
	if ((int32_t)(number - gaps->next) >= 0)
		gaps->next = number + 1;
	if (gaps->missing > 0 && (int32_t)(number - gaps->below) < 0)
		gaps->missing--;
	if (gaps->missing == 0) {
		gaps->missing = gaps->next - gaps->arrived;
		gaps->below = gaps->next;
		gaps->looks = 0;
		gaps->looked_at = now;
	} else if (now - gaps->looked_at >= period) {
		gaps->looks++;
		gaps->looked_at = now;
	}
	return gaps->looks < MAX_LOOKS;
}
