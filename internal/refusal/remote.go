package refusal

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
)

// A Remote is an error in a JSON message between brokers. Nil is success.
type Remote struct {
	Code    int16  `json:"code"`
	Message string `json:"message"`
}

// RemoteOf keeps an error's code and message.
func RemoteOf(err error) *Remote {
	if err == nil {
		return nil
	}
	return &Remote{Code(err), err.Error()}
}

// Err is the inverse of RemoteOf.
func (r *Remote) Err() error {
	if r == nil {
		return nil
	}
	return New(cmp.Or(kerr.TypedErrorForCode(r.Code), kerr.UnknownServerError), "%s", r.Message)
}
