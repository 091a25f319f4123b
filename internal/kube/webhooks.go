package kube

import (
	"context"
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// reloadedAnnotation records the last generation for which ReloadWebhooks wrote the configuration.
const reloadedAnnotation = "daytwo.dev/reloaded-generation"

// WebhooksReloaded reports whether [ReloadWebhooks] has nothing to do.
func WebhooksReloaded(config client.Object) bool {
	return config.GetAnnotations()[reloadedAnnotation] == strconv.FormatInt(config.GetGeneration(), 10)
}

// ReloadWebhooks writes a webhook configuration once more after each change of its webhooks. After two changes in quick
// succession, such as a new webhook and the injection of its CA bundle, a busy API server can keep using the first
// version until the next write.
func ReloadWebhooks(ctx context.Context, c client.Client, config client.Object) error {
	if WebhooksReloaded(config) {
		return nil
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"%d"}}}`, reloadedAnnotation, config.GetGeneration())
	return client.IgnoreNotFound(c.Patch(ctx, config, client.RawPatch(types.MergePatchType, patch)))
}
