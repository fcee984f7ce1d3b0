// ESLint's recommended rules, for the report page's scripts. They share one global scope.
"use strict";

const { readdirSync, readFileSync } = require("node:fs");
const { builtinRules } = require("eslint/use-at-your-own-risk");

const folder = `${__dirname}/tools/report`;
const scripts = readdirSync(folder).filter((name) => name.endsWith(".js"));
const read = (name) => readFileSync(`${folder}/${name}`, "utf8");
const declaredIn = (name) => [...read(name).matchAll(/^(?:const|function|class) (\w+)/gm)].map((m) => m[1]);

const BROWSER = ["addEventListener", "devicePixelRatio", "document", "getComputedStyle", "innerHeight",
                 "innerWidth", "matchMedia", "requestAnimationFrame", "scrollBy"];
const recommended = [...builtinRules].filter(([, rule]) => rule.meta.docs.recommended);

module.exports = scripts.map((script) => ({
  files: [`tools/report/${script}`],
  languageOptions: {
    sourceType: "script",
    globals: Object.fromEntries([...BROWSER, ...scripts.filter((name) => name !== script).flatMap(declaredIn)]
      .map((name) => [name, "readonly"])),
  },
  rules: {
    ...Object.fromEntries(recommended.map(([name]) => [name, "error"])),
    "no-unused-vars": ["error", { vars: "local" }],
    "eqeqeq": "error",
  },
}));
