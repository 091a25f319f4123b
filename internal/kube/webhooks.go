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
	return setReloaded(ctx, c, config, strconv.FormatInt(config.GetGeneration(), 10))
}

// RepeatWebhooksReload makes another [ReloadWebhooks] due, for a webhook that the API server still does not call.
func RepeatWebhooksReload(ctx context.Context, c client.Client, config client.Object) error {
	return setReloaded(ctx, c, config, "")
}

func setReloaded(ctx context.Context, c client.Client, config client.Object, generation string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, reloadedAnnotation, generation)
	return client.IgnoreNotFound(c.Patch(ctx, config, client.RawPatch(types.MergePatchType, patch)))
}
