package managedresource_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestOneTenantCannotFillTheWebhookConfiguration(t *testing.T) {
	x := newTenant(t)
	x.admission("Admission", "edited", false, "", `adm.denied('in force')`)
	x.awaitDenial("edited", 403, "in force")
	// Together these exceed etcd's size limit for one object.
	costly := func(count int) string {
		return `matchConditions: [` + strings.Join(conditions(count), ", ") + `]`
	}
	for i := range 36 {
		x.admission("Admission", fmt.Sprintf("large-%02d", i), false, costly(7), `adm.denied('large')`)
	}
	x.admission("Admission", "edited", false, costly(12), `adm.denied('in force')`)

	other := tenantOf(t, x.sb)
	other.admission("Admission", "modest", false, "", `adm.denied('modest')`)
	other.awaitDenial("modest", 403, "modest")
	x.awaitDenial("large-00", 403, "large")
	x.awaitEvent("large-03", "WebhookRejected", "its namespace are over their limit of 160 KiB")
	x.awaitEvent("edited", "WebhookRejected", "over the limit of 64 KiB")
	x.awaitDenial("edited", 403, "in force")
	status := x.sb.Run(t, "status", "-n", x.ns).Stdout
	expectText(t, status, "large-35", "NotInForce", "edited", "An earlier webhookConfiguration is in force")
	expect(t, "entries that are outdated", 1, strings.Count(status, "Outdated"))
}

// conditions returns match conditions of 7 KB each, which all hold.
func conditions(count int) (all []string) {
	for i := range count {
		all = append(all, fmt.Sprintf(`{name: c%d, expression: "request.name != '%s'"}`, i, strings.Repeat("x", 7000)))
	}
	return all
}
