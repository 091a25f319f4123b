package managedresource

import (
	"cmp"
	"context"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

const (
	eventTimeout = 15 * time.Second
	maxInstance  = 128
)

// Warning is an event about a failure. It is sent without client-go's recorder, which merges events of one reason and
// keeps only the first one's text.
type Warning struct {
	Controller   string
	Regarding    corev1.ObjectReference
	Related      *corev1.ObjectReference
	Reason, Note string
}

// Send stores the event, with the note cut to what the server accepts.
func (w Warning) Send(ctx context.Context, c client.Writer, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, eventTimeout)
	defer cancel()
	host, _ := os.Hostname() // only a label for readers
	return c.Create(ctx, &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{
			// Use the kind, as an object's name, such as system:node, may be invalid for an event.
			GenerateName: strings.ToLower(w.Regarding.Kind) + "-",
			Namespace:    cmp.Or(w.Regarding.Namespace, metav1.NamespaceDefault),
		},
		EventTime: metav1.NewMicroTime(now), Type: corev1.EventTypeWarning, Action: "Reconcile",
		ReportingController: w.Controller, ReportingInstance: safetext.Truncate(w.Controller+"-"+host, maxInstance),
		Regarding: w.Regarding, Related: w.Related,
		Reason: w.Reason, Note: safetext.Truncate(safetext.Block(mask.Text(w.Note)), safetext.EventLimit),
	})
}
