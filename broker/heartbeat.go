package broker

import "github.com/twmb/franz-go/pkg/kmsg"

// heartbeat answers Heartbeat v0-4.
func (b *Broker) heartbeat(r *request, req *kmsg.HeartbeatRequest) *kmsg.HeartbeatResponse {
	return &kmsg.HeartbeatResponse{Version: req.Version, ErrorCode: errorCode(b.groups.Heartbeat(r.ctx, req))}
}
