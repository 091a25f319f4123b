package managedresource

import (
	"context"
	"net/http"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// reply is the API server's response to an apply. Only the HTTP status code shows whether the object was created.
type reply struct {
	uid     types.UID
	created bool
}

type replyKey struct{}

// withReply returns a context under which a tenant's client fills in the reply to each patch.
func withReply(ctx context.Context) (context.Context, *reply) {
	answer := &reply{}
	return context.WithValue(ctx, replyKey{}, answer), answer
}

type replyClient struct{ client.Client }

func (c replyClient) Patch(
	ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption,
) error {
	err := c.Client.Patch(ctx, obj, patch, opts...)
	if answer, asked := ctx.Value(replyKey{}).(*reply); asked {
		answer.uid = obj.GetUID()
	}
	return err
}

type replyTransport struct{ next http.RoundTripper }

func (t replyTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	answer, asked := request.Context().Value(replyKey{}).(*reply)
	if asked && err == nil && request.Method == http.MethodPatch {
		answer.created = response.StatusCode == http.StatusCreated
	}
	return response, err
}
