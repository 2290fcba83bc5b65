import tseslint from "typescript-eslint";

export default [
  ...tseslint.configs.recommendedTypeChecked,
  {
    languageOptions: { parserOptions: { projectService: true } },
    // Lumino's signals take a method and its `this` as two arguments.
    rules: { "@typescript-eslint/unbound-method": "off" },
  },
];
