/* Protects native transfers on the tcp provider from memory that is gone, such as the end of a
 * mapped file that was truncated.
 *
 * When send() fails with EFAULT, the provider drops the rest of that message and goes on with the
 * next. The receiver then takes later messages for the missing bytes or, if no byte was sent, the
 * response to the next read for the response to this one. The initiator of a write gets an error
 * completion, but nothing reports a failed read response on either side.
 *
 * So each read also fetches a "trailer": 8 bytes from a table that every rail registers under the
 * same rkey, at an offset that differs from read to read. A read whose trailer is wrong has
 * faulted. If no read completes for a while, a read of a trailer alone exposes a missing response.
 * A response that has stopped halfway also swallows the echoes, so liveness ends that link. */
#ifndef FABRT_RAIL_FABRIC_TCP_FAULTS_H
#define FABRT_RAIL_FABRIC_TCP_FAULTS_H

#include "rail/fabric/link.h"

/* Registers the table of trailers. fabric_close closes the MR. */
int tcp_faults_open(struct fabric *fabric);

/* As in struct rail_ops. */
bool tcp_faults_is_mapped(const struct rma_request *request);
int tcp_faults_post_rma(struct link *link, struct rma_request *request, bool more);

/* Call for each completion of an RMA request. Returns @status, or -EFAULT for a wrong trailer. */
int tcp_faults_check(struct fabric_link *link, struct rma_request *request, int status);

#endif
