SwaggerUIBundle({ url: new URL("openapi.json", location).href, dom_id: "#api", deepLinking: true });
