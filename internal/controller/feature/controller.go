package feature

import (
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// ControllerOptions returns the options for a controller that acts on nodes. The timeout ends a request that gets no
// reply, and the short maximum backoff gives a quick recovery after an outage.
func ControllerOptions() controller.Options {
	return controller.Options{
		ReconciliationTimeout: 2 * time.Minute,
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](
			50*time.Millisecond, 30*time.Second),
	}
}
