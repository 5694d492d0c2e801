// Stands in for a module that a package does without outside Node.js.
export default {};
