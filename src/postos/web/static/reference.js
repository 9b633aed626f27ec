// Without a validator, the page asks nothing of the internet.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#reference", validatorUrl: null });
