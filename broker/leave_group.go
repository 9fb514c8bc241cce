package broker

import "github.com/twmb/franz-go/pkg/kmsg"

// leaveGroup answers LeaveGroup v0-5.
func (b *Broker) leaveGroup(r *request, req *kmsg.LeaveGroupRequest) *kmsg.LeaveGroupResponse {
	if req.Version < 3 {
		req.Members = []kmsg.LeaveGroupRequestMember{{MemberID: req.MemberID}}
	}
	members, err := b.groups.Leave(r.ctx, req.Group, req.Members)
	resp := &kmsg.LeaveGroupResponse{Version: req.Version, ErrorCode: errorCode(err), Members: members}
	if req.Version < 3 && err == nil {
		resp.ErrorCode = members[0].ErrorCode
	}
	return resp
}
